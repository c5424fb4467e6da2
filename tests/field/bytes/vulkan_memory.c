// Vulkan's memory is no CUDA allocation, but it is a line with a stack, and may be the program's to release.
// needs: gpu vulkan/vulkan.h
// link: -lvulkan
// run keep => unclear here mib=900..1000 says=yours.to.release
// run free => passes clear
#include <string.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

int main(int argc, char **argv) {
    VkInstance instance;
    VkInstanceCreateInfo plain = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
    if (vkCreateInstance(&plain, NULL, &instance)) return 3;
    VkPhysicalDevice card;
    vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &card);
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo wanted = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
                                 .pQueueCreateInfos = &queue};
    VkDevice device;
    if (vkCreateDevice(card, &wanted, NULL, &device)) return 4;
    VkPhysicalDeviceMemoryProperties kinds;
    vkGetPhysicalDeviceMemoryProperties(card, &kinds);
    VkMemoryAllocateInfo request = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = 16 << 20};
    while (!(kinds.memoryTypes[request.memoryTypeIndex].propertyFlags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT))
        request.memoryTypeIndex++;
    int frees = strcmp(argv[1], "free") == 0;
    for (int frame = 0; frame < 60; frame++) {
        VkDeviceMemory image;
        if (vkAllocateMemory(device, &request, NULL, &image)) return 5; // HERE
        if (frees) vkFreeMemory(device, image, NULL);
        usleep(50000);
    }
    if (frees) vkDestroyDevice(device, NULL), vkDestroyInstance(instance, NULL);
    return 0;
}
